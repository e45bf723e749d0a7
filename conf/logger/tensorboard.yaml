# Writes each finished run as a TensorBoard event file. Needs the tensorboard extra.
kind: tensorboard
dir: null  # null: the folder tensorboard/ in output_dir
