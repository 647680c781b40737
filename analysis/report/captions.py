"""What each figure and table of the report is. Tables that are not listed here are saved as TSV only."""

_SERIES = (
    "Grey dots are participants' conditions; orange ones are means with standard errors. The dashed line in A is a "
    "perfect estimate. Answers to Figures {} of Daneshi et al."
)

FIGURES = {
    "looming_responses": "Looming and the responses to it. Histograms are hits and lines are the fitted model. "
    "Answers to Figure 1 of Markkula et al.",
    "looming_models": "Response-time quantiles, averaged over participants, against each model; and how the models "
    "compare. Answers to Figure 2 of Markkula et al.",
    "timing_oneball": "One ball. " + _SERIES.format("2 to 4"),
    "timing_tasks": "Errors, bias and noise across tasks: participants, and means with standard errors. Answers to "
    "Figures 5c, 5d, 8e and 8f of Daneshi et al.",
    "two_ball_clocks": "One clock or two? Answers to Figure 7 of Daneshi et al.; E and F are additions.",
    "eeg_figure3": "Scalp maps, ERPs, model evidence, CPP onsets and fits to them. Dots in C and D mark an effect of "
    "condition, uncorrected; the high-pass alone can cause one in C. In F, the black bar is the largest difference "
    "between conditions and the grey one its upper limit. Answers to Figure 3 of Markkula et al.",
    "eeg_participant_erps": "Each participant's response-locked ERPs.",
    "eeg_sensitivity": "How the CPP onsets move with each setting.",
    "eeg_models": "The two-stage model, and the draws that the joint ABC keeps.",
    "eeg_components": "The ICA components most like an EOG, and which were removed.",
}
OTHER_SERIES = "One of several balls. " + _SERIES.format("5, 6 and 8")

TABLES = {
    "looming_conditions": "Responses in each condition",
    "looming_comparison": "Model comparison, with 95% bootstrap intervals for the sums",
    "looming_fits": "Fitted parameters, with 95% intervals",
    "looming_bayes_factors": "Bayes factors",
    "looming_anova": "ANOVA on the log expansion rate at response",
    "looming_wait_effect": "Effect of the wait, observed and predicted",
    "looming_false_alarms": "False alarms, observed and predicted",
    "timing_fits": "Bias and noise, with 95% intervals",
    "timing_counts": "What became of each estimate",
    "timing_errors": "Signed errors against zero",
    "timing_scaling": "How variance grows with time",
    "timing_families": "Families of distribution",
    "timing_anova": "ANOVAs",
    "timing_post_hoc": "Post-hoc tests",
    "two_ball_clocks": "Shared and independent clocks, for each participant",
    "two_ball_summary": "Two balls, for the group",
    "eeg_participants": "Who was included, and why not",
    "eeg_notes": "Warnings",
    "eeg_alignment": "Clock drift, residuals and display lag",
    "eeg_channels": "Interpolated and unused channels",
    "eeg_onset_conditions": "Mean CPP onset in each condition",
    "eeg_onset_effect": "Effect of condition on the onset",
    "eeg_onset_fits": "Models fitted to the onsets",
    "eeg_onset_comparison": "Comparison of those models",
    "eeg_joint_abc": "Draws kept with and without the ERP",
    "eeg_settings": "Settings",
    "eeg_excluded_trials": "Excluded trials",
}
