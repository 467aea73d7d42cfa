"""A copy of a cloud behind Nova's API, on loopback. `server.Sandbox` starts one."""
