# FKAConv on a CPU's budget. Use it with --config.
encoder:
  {name: fkaconv, steps: 500, crops_per_step: 4, points_per_step: 16384, bank_crops: 100,
   optimizer: adam, learning_rate: 3.0e-3}
calibration: {method: fixed, segments: false}
