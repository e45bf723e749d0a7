_target_: puzzles.reverse
letters: abcde
length: 3
seed: ${seed}
