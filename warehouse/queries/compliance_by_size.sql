from compliance_by_size order by checkpoint, size
