# The detector beside Nav2. docs/robots.md explains both halves.

# Objects as obstacles. Merge this into Nav2's parameter file, keeping your own plugins and sources.
local_costmap:
  local_costmap:
    ros__parameters:
      plugins: [obstacle_layer, inflation_layer]
      obstacle_layer:
        plugin: nav2_costmap_2d::ObstacleLayer
        observation_sources: scan objects
        scan:
          topic: /scan
          data_type: LaserScan
          marking: true
          clearing: true
          max_obstacle_height: 2.0
        objects:
          topic: /ism/points
          data_type: PointCloud2
          marking: true
          clearing: false           # the cloud holds objects only, so it says nothing of free space
          min_obstacle_height: 0.0
          max_obstacle_height: 2.0  # Nav2's default of 0 drops every point
          obstacle_max_range: 5.0

# A lifecycle manager for the detector alone, so that Nav2's servers keep their bonds.
lifecycle_manager_perception:
  ros__parameters:
    node_names: [detector]
    autostart: true
    bond_timeout: 0.0               # the detector makes no bond; 0.0, as Nav2 refuses a whole number
