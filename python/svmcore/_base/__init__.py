"""What every layer needs: checks, samples, threads, files, progress, reports and warnings."""
