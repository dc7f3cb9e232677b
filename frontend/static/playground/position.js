// The device's position. The first fix is often inaccurate, so wait for one within `maxAccuracyM`.

const FIX_TIMEOUT_MS = 15000;

export function getAccuratePosition(maxAccuracyM) {
  return new Promise((resolve, reject) => {
    let best = null;
    let timer = null;
    const settle = (failure) => {
      navigator.geolocation.clearWatch(watchId);
      clearTimeout(timer);
      if (failure)
        reject(new Error(`Your location ${failure}. Tell the agent where you are instead.`));
      else
        resolve({ latitude: best.latitude, longitude: best.longitude, accuracy_m: best.accuracy });
    };
    const rejectInaccurate = () => settle(`is only known to within ${Math.ceil(best.accuracy)} m`);
    const watchId = navigator.geolocation.watchPosition(
      ({ coords }) => {
        if (!best || coords.accuracy < best.accuracy) best = coords;
        if (best.accuracy <= maxAccuracyM) settle();
        else timer ??= setTimeout(rejectInaccurate, FIX_TIMEOUT_MS);
      },
      (error) => {
        if (error.code === error.PERMISSION_DENIED) settle("is blocked for this site");
        else if (!best) settle("could not be found");
      },
      { enableHighAccuracy: true, timeout: FIX_TIMEOUT_MS },
    );
  });
}
