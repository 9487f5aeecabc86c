# The paper's method, without our additions, on the default encoder. See docs/method.md.
all:
  setting: published
  features: last
  decoder: {steps: 4000, learning_rate: 2.0e-4}
  classifier: {steps: 2000, hidden: [], feature_noise: 0, balance: 0, unseen_weight: 50, weight_decay: 0}
  calibration: {method: evidential, segments: false, steps: 2000}
s3dis:
  decoder: {temperature: 1.0}
scannet:
  calibration: {binary_weight: 0.01}
semantickitti:
  calibration: {divergence_weight: 0.5, binary_weight: 0.005}
