# Sends each finished run to Weights & Biases. Needs the wandb extra.
kind: wandb
project: null  # null: WANDB_PROJECT, or else cwcc
entity: null  # null: WANDB_ENTITY, or else your default entity
