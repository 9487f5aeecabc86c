# What differs from the defaults in settings.py and sections.py: for `all` datasets, then for one by name.
all:
  finetune: {resolutions: [0.75, 1, 1.5]}
demo:
  encoder: {steps: 400, points_per_step: 12288, crops_per_step: 2}
