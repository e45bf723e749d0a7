defaults:
  - two_layer
  - _self_

depth: 4
