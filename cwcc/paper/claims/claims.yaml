# The paper's claims. They were fixed before the runs that they judge, and no margin comes from our results.
#
# cells        the runs that a claim reads: every combination of these values
# baseline     the runs that they are set against, within each seed
# measure      a key of `measures.MEASURES`; by default `gap` with a baseline, and else `level`
# rule         a key of `rules.RULES` and its arguments; by default `above` with a baseline, and else the
#              paper's level, give or take its sampling error (from `sd`, if values.py has none)
# paper        the paper's value; by default from values.py
# section      by default the experiment's
# given        a claim that must hold too, or this one would be true but empty
# calibration  false if the claim reads none of the values that helped to choose our readings
#
# The range of a ratio or a step is a factor of 2 around the paper's. That of a correlation is Bonett and
# Wright's 95% interval for the paper's 40 runs, and 0.1 more. That of a share is the exact 95% interval for
# its 12 seeds, and half a seed more.

E1.stripe_beats_none:
  statement: At γ from 0.8 to 1.1, λ of 3e-4 and 1e-3 beat no decay
  cells: &stripe {model.gamma: [0.8, 0.9, 1.1], schedule.strength: [0.0003, 0.001]}
  baseline: {model.gamma: [0.8, 0.9, 1.1], schedule.strength: [0]}
E1.stripe_beats_strong:
  statement: At γ ≥ 0.7, they beat λ ≥ 3e-3
  cells: {model.gamma: [0.7, 0.8, 0.9, 1.1], schedule.strength: [0.0003, 0.001]}
  baseline: &strong {model.gamma: [0.7, 0.8, 0.9, 1.1], schedule.strength: [0.003, 0.01]}
E1.moderate_gamma_beats_small:
  statement: In that stripe, γ from 0.8 to 1.1 beats γ ≤ 0.5
  cells: *stripe
  baseline: {model.gamma: [0.3, 0.5], schedule.strength: [0.0003, 0.001]}
E1.peak_level:
  statement: γ = 0.8 with λ = 1e-3 scores 0.9
  cells: {model.gamma: [0.8], schedule.strength: [0.001]}
E1.strong_level:
  statement: At γ ≥ 0.7, λ ≥ 3e-3 scores 0.15
  cells: *strong
  paper: 0.15  # it says "chance", its word for 0.15

E2a.window_beats_none:
  statement: A window from step 5,000 beats no decay
  cells: &middle {schedule.start: [5000]}
  baseline: &none {schedule.kind: [none]}
E2a.window_matches_constant:
  statement: That window, a quarter of training, matches constant decay
  cells: *middle
  baseline: &constant {schedule.kind: [constant]}
  rule: [equivalent]
  given: E2a.window_beats_none
  section: abstract (i), 5.2
  primary: true
E2a.early_matches_none:
  statement: A window from step 0 is no different from no decay
  cells: &early {schedule.start: [0]}
  baseline: *none
  rule: [equivalent]
  primary: true
E2a.middle_beats_early:
  statement: A window from step 5,000 beats one from step 0
  cells: *middle
  baseline: *early
E2a.every_middle_window_helps:
  statement: The worst window from 2,500 to 12,500 beats no decay
  cells: {schedule.start: [2500, 5000, 7500, 10000, 12500]}
  baseline: *none
  measure: lowest_gap
  paper: 0.699  # 0.85 less 0.151
E2a.middle_beats_late:
  statement: A window from step 5,000 beats one from 15,000
  cells: *middle
  baseline: &late {schedule.start: [15000]}
E2a.late_beats_none:
  statement: A window from step 15,000 beats no decay
  cells: *late
  baseline: *none
E2a.none_level:
  statement: No decay scores 0.151
  cells: *none
E2a.early_level:
  statement: A window from step 0 scores 0.151
  cells: *early
E2a.middle_level:
  statement: A window from step 5,000 scores 0.931
  cells: *middle
  section: abstract (i), 5.2
E2a.constant_level:
  statement: Constant decay scores 0.912
  cells: *constant
  section: abstract (i), 5.2
E2a.late_level:
  statement: A window from step 15,000 scores 0.735
  cells: *late
E2a.late_level_introduction:  # the paper gives two values for one window
  statement: A window from step 15,000 scores 0.15
  cells: *late
  paper: 0.15
  section: "1"

E2b.middle_beats_early:
  statement: One budget does better in the middle than early
  cells: {arm: [middle_narrow, middle_wide]}
  baseline: {arm: [early_narrow, early_wide]}
  section: abstract (ii), 5.3
  primary: true
E2b.middle_beats_late:
  statement: One budget does better in the middle than late
  cells: {arm: [middle_narrow, middle_wide]}
  baseline: {arm: [late_narrow, late_wide]}
E2b.narrow_ratio:
  statement: The narrow middle window scores 8.2 times the early one
  cells: {arm: [middle_narrow, early_narrow]}
  measure: ratio
  paper: 8.2233  # 0.847 over 0.103
  rule: [within, 4.1117, 16.4466]
  section: abstract (ii), 5.3
  calibration: false
E2b.wide_ratio:
  statement: The wide middle window scores 6.0 times the early one
  cells: {arm: [middle_wide, early_wide]}
  measure: ratio
  paper: 6.0132  # 0.908 over 0.151
  rule: [within, 3.0066, 12.0264]
  section: abstract (ii), 5.3
E2b.early_narrow_level:
  statement: The narrow early window scores 0.103
  cells: {arm: [early_narrow]}
  calibration: false
E2b.middle_narrow_level:
  statement: The narrow middle window scores 0.847
  cells: {arm: [middle_narrow]}
  calibration: false
E2b.late_narrow_level:
  statement: The narrow late window scores 0.503
  cells: {arm: [late_narrow]}
  calibration: false

E3.table_3:
  statement: Condensation at a fifth of training is as in Table 3, at all five λ
  cells: &table_3 {schedule.strength: [0, 0.0003, 0.001, 0.003, 0.01]}
  measure: misfit
  paper: 0
  # Half the smallest step between the table's rows (2), and the 95% error of 8 seeds whose deviation is a
  # quarter of the band that holds the reasoning runs (2).
  rule: [within, 0, 3.3859]
E3.middle_beats_both_ends:
  statement: λ = 1e-3 beats both no decay and λ = 1e-2
  cells: {schedule.strength: [0.001]}
  baseline: {schedule.strength: [0, 0.01]}
  measure: highest_gap
  paper: 0.788  # 0.925 less 0.137
E3.band_predicts:
  statement: Runs whose early condensation is from 28 to 36 score higher than the rest
  cells: *table_3
  measure: band_gap
  paper: .nan
  rule: [above]
E3.reasoning_level:
  statement: λ = 1e-3 scores 0.925
  cells: {schedule.strength: [0.001]}
E3.collapse_level:
  statement: λ = 3e-3 scores 0.281
  cells: {schedule.strength: [0.003]}
E3.condensation_weak:
  statement: The correlation of early condensation with the outcome is weak
  cells: *table_3
  measure: condensation_rho
  paper: 0.25
  rule: [equivalent, 0.5]  # Cohen's bar for a large correlation
E3.condensation_rho:
  statement: The correlation of early condensation with the outcome is 0.25
  cells: *table_3
  measure: condensation_rho
  paper: 0.25
  rule: [within, -0.1717, 0.6246]
E3.bridge_uninformative:
  statement: The correlation of early bridge with the outcome is uninformative
  cells: *table_3
  measure: bridge_rho
  paper: 0.15
  rule: [equivalent, 0.3]  # Cohen's bar for a medium correlation
E3.bridge_rho:
  statement: The correlation of early bridge with the outcome is 0.15
  cells: *table_3
  measure: bridge_rho
  paper: 0.15
  rule: [within, -0.2712, 0.5424]

# E4's arms are read at the strength whose constant runs grok first.
E4.both_grok:
  statement: Constant and windowed decay both end near 1
  cells: {arm: [constant, window]}
  measure: lowest
  paper: 1
  rule: [within, 0.9, 1]
  calibration: false
E4.constant_matches_window:
  statement: Tuned constant decay matches the window
  cells: {arm: [constant]}
  baseline: {arm: [window]}
  paper: 0
  rule: [equivalent]
  given: E4.both_grok
  calibration: false
E4.constant_groks_sooner:
  statement: Constant decay groks sooner
  cells: {arm: [window]}
  baseline: {arm: [constant]}
  measure: delay
  paper: 5
  rule: [above, 1.25, 1]
E4.delay:
  statement: The window takes 5 times as long
  cells: {arm: [window]}
  baseline: {arm: [constant]}
  measure: delay
  paper: 5
  rule: [within, 2.5, 10]
E4.constant_step:
  statement: Constant decay groks at step 700
  cells: {arm: [constant]}
  measure: grok_step
  paper: 700
  rule: [within, 350, 1400]

E5.larger_gamma_opens_earlier:
  statement: The window opens later at γ = 0.5 than at 1.1
  cells: {schedule.start: &onsets [0, 2500, 5000, 7500, 10000, 12500, 15000], model.gamma: [0.5]}
  baseline: {schedule.start: *onsets, model.gamma: [1.1]}
  measure: edge_shift
  rule: [above, 0]  # no shift is negligible, since equal edges may hide one finer than the scan
  section: abstract (iv), C.1
  primary: true
E5.plateau_rises:
  statement: The plateau is higher at γ = 1.1 than at 0.5
  cells: &large_plateau {schedule.start: [2500, 5000, 7500, 10000], model.gamma: [1.1]}
  baseline: &small_plateau {schedule.start: [2500, 5000, 7500, 10000], model.gamma: [0.5]}
E5.small_gamma_level:
  statement: The plateau at γ = 0.5 scores 0.435
  cells: *small_plateau
  sd: 0.34
E5.large_gamma_level:
  statement: The plateau at γ = 1.1 scores 0.96
  cells: *large_plateau
  calibration: false

E6.500_beats_0:
  statement: A window from step 500 beats one from step 0
  cells: {schedule.start: [500]}
  baseline: *early
E6.plateau_level:
  statement: A window from 500 to 6,000 scores 0.89
  cells: {schedule.start: [500, 1000, 1500, 2000, 2500, 3000, 3500, 4000, 4500, 5000, 5500, 6000]}
  paper: 0.89  # the middle of section 5.2's 0.85 to 0.93

E7.100_beats_0:
  statement: A window from step 100 beats one from step 0
  cells: {schedule.start: [100]}
  baseline: *early
  section: abstract (iii), 5.4
  primary: true
E7.400_beats_100:
  statement: A window from step 400 beats one from 100
  cells: {schedule.start: [400]}
  baseline: {schedule.start: [100]}
E7.0_level:
  statement: A window from step 0 scores 0.151
  cells: *early
  section: abstract (iii), 5.4
E7.100_level:
  statement: A window from step 100 scores 0.607
  cells: {schedule.start: [100]}
  section: abstract (iii), 5.4
E7.400_level:
  statement: A window from step 400 scores 0.928
  cells: {schedule.start: [400]}

E8.basin_shrinks:
  statement: More seeds reason at γ = 1.1 than at 0.5
  cells: {model.gamma: [1.1]}
  baseline: {model.gamma: [0.5]}
  measure: share_gap
  paper: 0.3333  # 12 seeds less 8, of 12
  section: abstract (iv), C.1
  primary: true
E8.large_gamma_beats_small:
  statement: γ = 1.1 scores higher than γ = 0.5
  cells: {model.gamma: [1.1]}
  baseline: {model.gamma: [0.5]}
E8.small_gamma_share:
  statement: At γ = 0.5, 8 seeds in 12 reason
  cells: {model.gamma: [0.5]}
  measure: share
  paper: 0.6667
  rule: [within, 0.3072, 0.9424]
E8.large_gamma_share:
  statement: At γ = 1.1, 12 seeds in 12 reason
  cells: {model.gamma: [1.1]}
  measure: share
  paper: 1
  rule: [within, 0.6937, 1]
  calibration: false

# E9's margin of 0.04 is half of what the paper says that decay adds. Its one run has no error bar, so a level
# gets as much again.
E9.no_exact_match:
  statement: No schedule lifts exact match from zero
  cells: {arm: [none, early, middle, constant]}
  measure: highest
  rule: [within, 0, 0.1]
  calibration: false
E9.decay_raises_tokens:
  statement: Decay raises token accuracy
  cells: {arm: [early, middle, constant]}
  baseline: {arm: [none]}
  measure: token_gap
  paper: 0.0733  # the mean of 0.57, 0.55 and 0.57, less 0.49
  rule: [above, 0.04]
  calibration: false
E9.middle_matches_early:
  statement: In token accuracy, the middle window is no different from the early one
  cells: {arm: [middle]}
  baseline: {arm: [early]}
  measure: token_gap
  paper: -0.02
  rule: [equivalent, 0.04]
  calibration: false
E9.none_tokens:
  statement: Token accuracy with no decay is 0.49
  cells: {arm: [none]}
  measure: tokens
  paper: 0.49
  rule: [within, 0.41, 0.57]
  calibration: false
E9.constant_tokens:
  statement: Token accuracy with constant decay is 0.57
  cells: {arm: [constant]}
  measure: tokens
  paper: 0.57
  rule: [within, 0.49, 0.65]
  calibration: false

E10.middle_beats_early:
  statement: At 4 layers, middle windows beat the early one
  cells: &middles {schedule.start: [5000, 7500, 10000]}
  baseline: *early
E10.early_matches_none:
  statement: The early window is no different from no decay
  cells: *early
  baseline: *none
  rule: [equivalent]
  calibration: false
E10.middle_beats_constant:
  statement: Middle windows beat constant decay
  cells: *middles
  baseline: *constant
E10.middle_level:
  statement: A middle window scores 0.5
  cells: *middles
E10.constant_level:
  statement: Constant decay scores 0.15
  cells: *constant

E11.adamw_middle_beats_early:
  statement: Under AdamW, the middle window beats the early one
  cells: {arm: [middle], optimizer.kind: [adamw]}
  baseline: {arm: [early], optimizer.kind: [adamw]}
E11.sgd_middle_beats_early:
  statement: Under SGD, the middle window beats the early one
  cells: {arm: [middle], optimizer.kind: [sgd]}
  baseline: {arm: [early], optimizer.kind: [sgd]}
  calibration: false
E11.sgd_middle_beats_constant:
  statement: Under SGD, the middle window beats constant decay
  cells: {arm: [middle], optimizer.kind: [sgd]}
  baseline: {arm: [constant], optimizer.kind: [sgd]}
  calibration: false
E11.sgd_early_level:
  statement: Under SGD, the early window scores 0.32
  cells: {arm: [early], optimizer.kind: [sgd]}
  calibration: false
E11.sgd_middle_level:
  statement: Under SGD, the middle window scores 0.994
  cells: {arm: [middle], optimizer.kind: [sgd]}
  calibration: false
E11.sgd_late_level:
  statement: Under SGD, the late window scores 0.96
  cells: {arm: [late], optimizer.kind: [sgd]}
  calibration: false
E11.sgd_constant_level:
  statement: Under SGD, constant decay scores 0.52
  cells: {arm: [constant], optimizer.kind: [sgd]}
  calibration: false
