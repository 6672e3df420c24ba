-- With these, a total outlasts the window that it was counted in if a later policy lengthens that window.
ALTER TABLE tallies ADD COLUMN limit_id TEXT;
ALTER TABLE tallies ADD COLUMN last_time INTEGER; -- of its latest entry
