# Looming detection, as in Markkula, Uludağ, Wilkie and Billington (2021),
# PLoS Computational Biology 17(7): e1009096.
#
# To change the study, copy this file and run:  run-session --protocol my-copy.yaml
# A setting that your copy leaves out keeps the value given here. A list is replaced as a whole.
# The screen, sound and trigger devices belong in a rig file, not here.

format_version: 1
task: looming

viewing_distance_m: 1.0       # from the eyes to the screen; set the chin rest to this
background_rgb: [59, 57, 56]  # 0 to 255; half the car's mean colour

car:
  width_m: 1.85
  height_m: 1.43
  # A path from this file's folder. Use a PNG with a transparent background, in the proportions
  # above. Transparent borders are trimmed, so the visible car is what measures width_m.
  picture: pictures/car.png

fixation:             # the dot stays on top of everything and never jitters
  duration_s: 3.0     # the dot alone, before each car
  diameter_deg: 0.095
  rgb: [255, 0, 0]

# The car appears at distance_m, waits, and then closes in: D(t) = distance − deceleration · t² / 2.
# Conditions are numbered from 1 in this order. car_code is sent as the car appears, and
# looming_code as it starts to close in. Codes run from 1 to 255, and each may be used once.
conditions:
  - {distance_m: 20, deceleration_mps2: 0.35, car_code: 101, looming_code: 151}
  - {distance_m: 20, deceleration_mps2: 0.7, car_code: 102, looming_code: 152}
  - {distance_m: 40, deceleration_mps2: 0.35, car_code: 103, looming_code: 153}
  - {distance_m: 40, deceleration_mps2: 0.7, car_code: 104, looming_code: 154}

catch_conditions:     # the car never comes closer
  - {distance_m: 20, car_code: 111}
  - {distance_m: 40, car_code: 113}

ending:
  after_response_s: 0.5   # the car goes on moving, so that its removal stays out of the response's EEG
  expiry_radps: 0.03      # with no response, the trial ends at this optical expansion rate
  catch_s: 7.0            # with no response, a catch trial ends after this long

# A block holds every condition at every wait, `repeats` times, and every catch condition
# `catch_repeats` times, shuffled. `count` such blocks run in turn, marked first_code, first_code + 1, ...
# Only blocks of the main phase are analysed.
blocks:
  - {phase: demo, count: 1, first_code: 199, waits_s: [2.5], repeats: 1, catch_repeats: 0}
  - {phase: practice, count: 1, first_code: 200, waits_s: [1.5, 3.5], repeats: 1, catch_repeats: 2}
  - {phase: main, count: 5, first_code: 201, waits_s: [1.5, 2, 2.5, 3, 3.5], repeats: 2, catch_repeats: 4}

# The viewpoint sways as in a moving car: white noise through the lowest-order Butterworth band-pass
# that meets these figures. amplitude_m is the 95th percentile of the offset's size; 0 turns an axis off.
jitter:
  horizontal: {amplitude_m: 0.02, pass_hz: [0.05, 0.2], stop_hz: [0.025, 0.5], ripple_db: 1, attenuation_db: 20}
  vertical: {amplitude_m: 0.01, pass_hz: [0.5, 4], stop_hz: [0.25, 5], ripple_db: 1, attenuation_db: 10}

# `count` beeps, gap_s apart. An overdrive above 1 clips the sine wave into a buzz. Volume is 0 to 1.
tones:
  car: {frequency_hz: 880, duration_s: 0.2, count: 1, gap_s: 0, overdrive: 1, volume: 0.5}      # as the car appears
  error: {frequency_hz: 330, duration_s: 0.1, count: 3, gap_s: 0.1, overdrive: 3, volume: 0.5}  # early or false alarm

keys:                 # a letter, a digit, space, return, up, down, left, right, f1, num_0, ...
  respond: space
  proceed: space      # leaves a waiting screen
  quit: escape        # ends the session; finished trials are kept

codes:
  recording_start: 254  # after the demonstration; a BioSemi recorder can be set to un-pause on it
  recording_end: 126    # whenever the session ends; it can be set to pause on this
  response: 1
  trial_end: 99

# In any text, {respond}, {proceed} and {quit} stand for the keys above.
texts:
  rgb: [230, 230, 230]
  height_deg: 0.55
  instructions:       # one screen each
    - |
      Imagine that you are driving behind another car.

      Keep your eyes on the red dot. A tone will sound, and the back of the car will appear.

      Press {respond} with your right hand as soon as you see the car coming closer, that is, growing on the screen.

      Press {proceed} to read on.
    - |
      The car always shakes a little, as it would on a road. Sometimes it never comes closer: then do not press.

      If you press when the car is not coming closer, you will hear three low beeps.

      Try not to blink from when the car appears until you have pressed.

      Press {proceed} to go on.
  # Before each block. {block} and {blocks} are its number and the number of blocks in its phase.
  demo: |
    Demonstration

    The experimenter will show you the task.

    Press {proceed} to start.
  practice: |
    Practice

    Now try it yourself.

    Press {proceed} to start.
  main: |
    Block {block} of {blocks}

    Press {proceed} when you are ready.
  paused: |
    Paused. Please call the experimenter.

    {problem}
  resumed: |
    Everything is ready.

    Press {proceed} to go on.
  goodbye: |
    That was the last block. Thank you!

    Please wait for the experimenter.

feedback:             # after each block: a row for every block so far
  condition: 2        # the mean response time is that of this condition's hits
  heading: Your results so far
  columns: [Block, Response time, Correct]
  demo: Demonstration
  practice: Practice
  main: Block {block}
  rest_advice: Your responses were slower than in the block before. Please take a rest.  # shown when that is so
  footer: Rest for as long as you like, then press {proceed}.
