select overlay_id from overlays where status = 'admitted'
