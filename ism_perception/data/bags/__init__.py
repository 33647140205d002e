"""MCAP, SQLite and ROS 1 bags, without a ROS installation."""
