sleet_other_suites()
