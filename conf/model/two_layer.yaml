depth: 2
dim: ${task.recipe.dim}
heads: 2
gamma: 0.8  # matrices start as N(0, gamma² / fan-in)

# Choices that the paper leaves open.
causal: ${task.recipe.causal}
attention_bias: false
tied_head: false
output_scale: 1.0  # multiplies gamma for the two projections into the residual stream
token_scale: 1.0  # and these for the two embedding tables
position_scale: 1.0

init: null  # start from a .safetensors file, or from RUN_ID@STEP in output_dir
