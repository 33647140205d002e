"""ROS messages, built and read without rclpy."""
