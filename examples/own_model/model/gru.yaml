_target_: recurrent.GRU
hidden: 32
dropout: 0.1
