"""A simulated caller, a degraded audio channel, benchmarks and scorer training."""
