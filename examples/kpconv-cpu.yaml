# KPConv on a CPU's budget, for street scans. Use it with --config.
encoder:
  {name: kpconv, steps: 500, crops_per_step: 3, points_per_step: 15000, bank_crops: 100,
   optimizer: adam, learning_rate: 2.0e-3, rarity_weighting: 0, voxel_size: 0.25, window: 24}
classifier: {balance: 0}
calibration: {method: fixed, segments: false}
