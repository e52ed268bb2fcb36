# Programs that are attached to, or stopped for a scan.
