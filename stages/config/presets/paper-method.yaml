# The paper's method without our additions. It leaves the encoder and the schedules alone.
all:
  setting: published
  features: last
  standardise: false
  classifier: {feature_noise: 0, balance: 0, unseen_weight: 50, hidden: []}
  # eta is the baselines' released value. ScanNet's was not released, so it gets S3DIS's.
  calibration: {method: evidential, segments: false, reference: scene, eta: 0.4}
  # ū is taken tile by tile, so a scene should be one tile.
  inference: {tile_voxels: 3000000}
s3dis:
  decoder: {temperature: 1.0}
scannet:
  calibration: {binary_weight: 0.01}
semantickitti:
  classifier: {hidden: [128], leaky: true}
  calibration: {divergence_weight: 0.5, binary_weight: 0.005, eta: 0.2}
