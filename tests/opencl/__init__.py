"""The OpenCL back end. Each check runs in a process of its own, which sees one implementation."""
