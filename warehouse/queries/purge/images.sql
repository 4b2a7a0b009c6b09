select image, image_digest, repo_id in $names as is_own from stored.tasks where image is not null
union
select image, image_digest, repo_id in $names from stored.environments where image is not null
order by all
