# Settings for `analyze-sessions eeg --settings FILE`. A file of your own needs only the lines that it changes.
# The numbers are those of Markkula et al. (2021), unless marked "ours".
format_version: 1

channels:                       # names match in any letter case
  montage: auto                 # the file's own positions, else 10-20 names; or an MNE montage's name, or a file
  rename: {}                    # such as {E62: Pz}; the other settings use the new names
  ignore: []                    # on the cap, but not to be used
  bad: []                       # interpolated, whatever PREP finds
  cpp: [CPz, Pz, POz, P1, P2]
  vertical_eog: [EXG3, EXG4]    # above and below an eye; one name if it is bipolar already; [] for none
  horizontal_eog: [EXG1, EXG2]  # left and right, likewise
  photodiode: auto              # a channel with "photo" or "diode" in its name; or a name; or null for none
  trigger: null                 # needed only if the trigger channel has an unusual name

preprocessing:
  resample_hz: 512              # a slower recording keeps its own rate
  mains_hz: 50                  # null leaves line noise in
  ransac: true                  # PREP's test of each channel against what the others predict
  lowpass_hz: 45
  lowpass_order: 372            # orders are for 512 Hz; at other rates the filters keep their length in seconds
  highpass_hz: 0.1              # at this order it is really 6 dB down near 0.27 Hz; null for none
  highpass_order: 1856
  kaiser_beta: 5.65326

ocular:
  reject_uv: 100                # vertical EOG, from the start of the baseline to the response
  ica_components: 32            # 0 for no ICA
  min_correlation: 0.5          # ours: a component is ocular if it correlates this well with an EOG
  max_removed: 2

epochs:
  stimulus_s: [-1, 8]           # about looming onset
  baseline_s: [-0.2, 0]
  response_s: [-1, 0.4]         # about the response
  maps_s: [-0.3, 0, 0.3]        # ours: the scalp maps, about the response

erps:
  min_trials: 30                # in every condition, or the participant is left out
  anova_step_s: 0.02
  alpha: 0.05                   # for the dots in the figure; not corrected for the number of tests

onsets:
  rate_hz: 50
  group_size: 5                 # trials of similar response time that are averaged
  fraction: 0.3                 # of the value at the response
  window_s: 1                   # how far before the response an onset may lie
  min_peak_uv: 2
  min_effect: 0.3               # Cohen's d between single trials at the response and at effect_from_s
  effect_from_s: -0.5
  resamples: 100000
  models: [T, A, AV]            # fitted to the onsets; [] for none

evidence:
  model: AV                     # fitted to the key presses
  sensory_share: 0.3            # of the non-decision time, which lies before the accumulator
  second_stage_slope: 20

joint_abc:
  draws: 500000                 # for each model; 0 skips this step, which is the slowest
  models: [A, AV]
  early_s: [-0.7, -0.4]
  peak_s: [-0.1, 0]
  erp_weight_s: 1               # ours: a difference of 1 in an ERP ratio counts as this much in a response time

seed: 0
