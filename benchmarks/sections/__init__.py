"""Each section has `add_options`, and a `run` that prints tables and returns raw figures."""
