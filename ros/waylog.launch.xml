<!-- ros2 launch ros/waylog.launch.xml map_frame:=map cameras:=/camera/image_raw -->
<!-- An argument that is left empty comes from waylog.toml, if there is one. -->
<launch>
  <arg name="scope" default="$(env WAYLOG_SCOPE '')" description="The map to work on"/>
  <arg name="kafka" default="$(env WAYLOG_KAFKA '')" description="Bootstrap servers"/>
  <arg name="namespace" default="/"/>
  <arg name="use_sim_time" default="false"/>
  <arg name="robot" default="" description="Its name in the scope; robot by default"/>
  <arg name="processors" default="" description="With Kafka, who folds: server, the default, or robot"/>
  <arg name="map_frame" default="" description="The frame to wait for, such as map"/>
  <arg name="origin" default="" description="X,Y,YAW of that frame in the scope"/>
  <arg name="odometry" default="" description="In place of odom and odometry"/>
  <arg name="cameras" default="" description="Image topics, with commas between"/>
  <arg name="depths" default="" description="A depth topic for each camera"/>
  <arg name="detections" default="" description="A Detection2DArray topic for each camera"/>

  <node exec="waylog" args="ros" name="waylog" namespace="$(var namespace)" output="screen"
        respawn="true" respawn_delay="5">
    <env name="WAYLOG_SCOPE" value="$(var scope)"/>
    <env name="WAYLOG_KAFKA" value="$(var kafka)"/>
    <param name="use_sim_time" value="$(var use_sim_time)"/>
    <param name="robot" value="$(var robot)" type="str"/>
    <param name="processors" value="$(var processors)" type="str"/>
    <param name="map_frame" value="$(var map_frame)" type="str"/>
    <param name="origin" value="$(var origin)" type="str"/>
    <param name="odometry" value="$(var odometry)" type="str"/>
    <param name="cameras" value="$(var cameras)" type="str"/>
    <param name="depths" value="$(var depths)" type="str"/>
    <param name="detections" value="$(var detections)" type="str"/>
  </node>
</launch>
