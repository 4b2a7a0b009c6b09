select effort, "lambda", calibrated from calibrations order by effort
