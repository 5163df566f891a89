"""Cases, arms, stimuli and regions, and their import and export."""
