# The paper in full. docs/paper.md gives each value's source, and marks the assumed ones.
extends: paper-method
all:
  vectors: {required_files: 2}
  encoder:
    geometry: false
    optimizer: adam
    learning_rate: 1.0e-3
    weight_decay: 0
    schedule: constant
    rarity_weighting: 0
    channel_dropout: 0
    reject_crops: unseen
    bank_crops: 4000
    bank_per_class: 50000
    crops_per_step: 16
    points_per_step: 131072
    steps: 50000
  synthesis: {per_class: 50000}
  classifier: {batch_size: 32768}
# C's loss is divided by its batch size of 8. Under SGD that is a smaller rate and a larger decay.
s3dis: &s3dis
  encoder: {name: convpoint, voxel_size: 0.02, window: 2, test_window: 2, test_stride: 1}
  decoder: {steps: 600000}
  classifier: {steps: 30000, learning_rate: 0.000875}
  calibration: {steps: 30000}
scannet:
  encoder:
    {name: fkaconv, voxel_size: 0.01, channels: [], window: 2, test_window: 4, test_stride: 0.5,
     steps: 20000, reject_crops: unseen or unlabelled}
  decoder: {steps: 150000}
  classifier: {steps: 9000}
  calibration: {steps: 9000}
semantickitti:
  encoder:
    {name: kpconv, voxel_size: 0.06, channels: [], window: 8, test_spheres: 500, steps: 125000,
     crops_per_step: 8, points_per_step: 46144, reject_crops: unseen or unlabelled,
     optimizer: sgd, learning_rate: 0.01, momentum: 0.98, weight_decay: 1.0e-3,
     schedule: exponential, gradient_clip: 100}
  decoder: {steps: 1000000}
  classifier: {steps: 30000, learning_rate: 0.000875}
  calibration: {steps: 30000}
others: *s3dis
