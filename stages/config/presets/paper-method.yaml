# The paper's method as its authors' code has it, on the default encoder and with fewer steps.
all:
  setting: published
  features: first and last
  standardise: false
  decoder: {real_features: clean crops, train_offset: false, learning_rate: 2.0e-4, schedule: constant}
  # A tenth of the code's steps, at ten times its rate.
  classifier:
    {feature_noise: 0, balance: 0, unseen_weight: 50, hidden: [], steps: 3000, batch_size: 2048,
     optimizer: sgd, learning_rate: 0.00875, weight_decay: 4.0e-3, schedule: polynomial}
  # eta is the baselines' released value. ScanNet's was not released, so it gets S3DIS's.
  calibration:
    {method: evidential, segments: false, reference: scene, eta: 0.4,
     optimizer: sgd, learning_rate: 0.07, weight_decay: 5.0e-4, schedule: polynomial}
  # ū is taken tile by tile, so a scene should be one tile.
  inference: {tile_voxels: 3000000}
s3dis:
  decoder: {temperature: 1.0}
scannet:
  features: last
  classifier: {optimizer: adam, learning_rate: 0.007, weight_decay: 0}
  calibration: {binary_weight: 0.01, optimizer: adam, learning_rate: 0.007, weight_decay: 0}
semantickitti:
  features: last
  classifier: {hidden: [128], leaky: true}
  calibration: {divergence_weight: 0.5, binary_weight: 0.005, eta: 0.2}
