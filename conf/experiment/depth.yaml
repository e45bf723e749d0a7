# E10: window_scan with four layers.
defaults:
  - window_scan

model: four_layer
