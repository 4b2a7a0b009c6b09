select
    effort, "lambda", calibrated, calibration, checkpoint, nominal, origin, provenance, lambda_low,
    lambda_high
from calibrations
order by list_position(['low', 'medium', 'high'], effort)
