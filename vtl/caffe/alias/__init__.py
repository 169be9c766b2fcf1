"""A folder for `sys.path`, through which a new process finds `caffe`."""
