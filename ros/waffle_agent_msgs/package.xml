<?xml version="1.0"?>
<package format="3">
  <name>waffle_agent_msgs</name>
  <version>0.1.0</version>
  <description>The search services of EmbodiedLGR, as Waylog serves them</description>
  <maintainer email="waylog@example.org">Waylog</maintainer>
  <license>Unspecified</license>

  <buildtool_depend>ament_cmake</buildtool_depend>
  <buildtool_depend>rosidl_default_generators</buildtool_depend>
  <exec_depend>rosidl_default_runtime</exec_depend>
  <member_of_group>rosidl_interface_packages</member_of_group>

  <export>
    <build_type>ament_cmake</build_type>
  </export>
</package>
