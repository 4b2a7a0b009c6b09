select overlay_id from overlays where status = 'admitted' and list_has_all($kinds::varchar[], kinds)
