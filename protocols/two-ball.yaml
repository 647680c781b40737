# Prediction motion with two balls, as in Daneshi et al. (2019). Run it after the one-ball task:
#   run-session --protocol one-ball.yaml --protocol two-ball.yaml
#
# Sizes, colours, timing and keys are those of one-ball.yaml, which explains every setting.
# Any of them can be set here too.

format_version: 1
task: balls

# Add a track for a third ball, or change visible_s to hide the balls at different moments.
tracks:
  - {track_cm: 2, visible_s: 1.5}
  - {track_cm: -2, visible_s: 1.5}

speeds_cmps: [2, 4, 6]              # six ordered pairs
lines_cm: [2.5, 5, 7.5, 10, 12.5]
repeats: 5
practice_trials: 0
break_every: 0

codes:
  response: 41        # the second press gets 42
  trial_end: 32
event_codes: {practice_block: 38, main_block: 39, motion: 30, occlusion: 31}

texts:
  instructions:
    - |
      Now two balls will move at different speeds and pass behind the cover.

      Press {respond} twice, once for each ball, at the moment when the front of that ball would touch the red line.

      Let go of the key between the two presses.

      Press {proceed} to go on.
