from sources order by source
