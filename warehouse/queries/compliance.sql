select
    checkpoint, kind, c.family, c.results, c.compliance, c.compliance_when_passing, u.met_unasked
from compliance_by_kind c
left join unasked_compliance u using (checkpoint, kind)
order by checkpoint, compliance nulls last, kind
