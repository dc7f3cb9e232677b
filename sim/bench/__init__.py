"""The benchmarks behind `roadside bench`."""
