select distinct effort from stored.rollouts where checkpoint = $checkpoint and origin = 'sampled'
