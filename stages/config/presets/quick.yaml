# For checking a dataset or a job script before the real run.
all:
  encoder: {steps: 150, points_per_step: 8192, crops_per_step: 2, bank_per_class: 1000}
  decoder: {steps: 100}
  synthesis: {per_class: 1000}
  classifier: {steps: 200}
  calibration: {steps: 200}
  pretrain: {steps: 200, shapes_per_category: 50}
  finetune: {steps: 50, max_steps: 100}
  self_training: {steps: 100, shapes_per_category: 50}
