"""Makes a wheel of a model and its layers, and checks it. `runtime/` is the part that goes into the wheel."""
