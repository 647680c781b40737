# Prediction motion with one ball, as in Daneshi et al. (2019), Scientific Reports, doi:10.1038/s41598-019-47624-4.
#
# To change the study, copy this file and run:  run-session --protocol my-copy.yaml
# A setting that a protocol of this task leaves out keeps the value given here. A list is replaced as a whole.
# Sizes are centimetres on the glass, so the screen must be at least as large as the field.

format_version: 1
task: balls

viewing_distance_m: 0.5
background_rgb: [30, 30, 30]    # around the field; 0 to 255

field: {width_cm: 30, height_cm: 15, rgb: [200, 200, 200]}
occluder: {width_cm: 18, height_cm: 8, rgb: [80, 80, 80]}   # flush with the field's right edge
line: {width_cm: 0.3, height_cm: 8, rgb: [230, 0, 0]}       # the finish line, on the occluder
ball: {diameter_cm: 1, rgb: [0, 150, 0]}
signs: {size_cm: 3, rgb: [30, 30, 30], face_rgb: [250, 210, 60]}   # the countdown and the faces

# One track for each ball, up to six: its height above the middle, and how long the ball is seen for.
# All balls set off together. A ball's time zero is when its leading edge meets the occluder, and it
# arrives when that edge would touch the line's near edge. So its ideal time is exactly line / speed.
tracks:
  - {track_cm: 0, visible_s: 1.5}

# The conditions are every way of giving each ball a different speed, at every line.
speeds_cmps: [2, 4, 6]
lines_cm: [2.5, 5, 7.5, 10, 12.5]   # from the occluder's left edge
repeats: 10                         # of each condition, shuffled
practice_trials: 0                  # before the study; never analysed
break_every: 0                      # trials between rest breaks; 0 for none

timing:
  countdown_s: 2
  count_from: 3
  respond_s: 10       # from when the last ball is hidden
  face_s: 0.5         # happy if there was a press for every ball, else sad

keys:
  respond: down       # once for each ball; the first press is for the ball that arrives first
  proceed: space      # leaves a waiting screen
  quit: escape        # ends the session; finished trials are kept

# Trigger codes run from 1 to 255, and each may be used once.
codes:
  recording_start: 254  # a BioSemi recorder can be set to un-pause on this,
  recording_end: 126    # and to pause on this
  response: 21          # the first press; the next get 22, 23, ...
  trial_end: 12         # the face appears
event_codes: {practice_block: 18, main_block: 19, motion: 10, occlusion: 11}

# In any text, {respond}, {proceed} and {quit} stand for the keys above.
texts:
  rgb: [230, 230, 230]
  height_deg: 0.8
  instructions:       # one screen each
    - |
      After a countdown, a green ball will move to the right and pass behind a grey cover. It goes on at the same speed, but you will not see it again.

      Press {respond} at the moment when the front of the ball would touch the red line.

      The face only tells you that you pressed, not how close you were.

      Press {proceed} to go on.
  # Before each block. {block} and {blocks} are its number and the number of blocks in its phase.
  practice: |
    Practice

    Press {proceed} to start.
  main: |
    Part {block} of {blocks}

    Press {proceed} when you are ready.
  paused: |
    Paused. Please call the experimenter.

    {problem}
  resumed: |
    Everything is ready.

    Press {proceed} to go on.
  goodbye: |
    That was the last trial. Thank you!

    Please wait for the experimenter.
