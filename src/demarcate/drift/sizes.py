"""How many rows following and counting need, and how many rows and steps they spend."""

#: Fewer rows cannot place a population, or show that a batch has moved.
FEWEST_ROWS = 20
#: What is known beforehand about the classes' prevalences and mistakes counts as this many rows.
PRIOR_ROWS = 5
#: The most rows on which starts are compared, a mixture is fitted, and answers or peaks are found.
TRIAL_ROWS, FITTED_ROWS, TALLIED_ROWS = 500, 3000, 20_000
#: The most steps of EM for comparing starts, and for a fit. It ends sooner at the tolerance.
TRIAL_STEPS, STEPS, TOLERANCE = 8, 25, 0.01
