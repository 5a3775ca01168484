<?xml version="1.0"?>
<!-- The UR5e from Universal Robots' published figures. base_link is the controller's Base frame, and
     wrist_3_link is its tool flange frame. -->
<robot name="ur5e">
  <link name="base_link">
    <inertial>
      <mass value="4.0"/><origin xyz="0 0 0" rpy="0 0 0"/>
      <inertia ixx="0.004433333" ixy="0" ixz="0" iyy="0.004433333" iyz="0" izz="0.0072"/>
    </inertial>
    <collision>
      <origin xyz="0 0 0" rpy="0 0 3.141592654"/><geometry><mesh filename="base.stl"/></geometry>
    </collision>
  </link>
  <joint name="shoulder_pan_joint" type="revolute">
    <parent link="base_link"/><child link="shoulder_link"/>
    <origin xyz="0 0 0.1625" rpy="0 0 0"/><axis xyz="0 0 1"/>
    <limit lower="-6.283185307" upper="6.283185307" effort="150" velocity="3.141592654"/>
  </joint>
  <link name="shoulder_link">
    <inertial>
      <mass value="3.761"/><origin xyz="0 -0.00193 -0.02561" rpy="0 0 0"/>
      <inertia ixx="0.0102675" ixy="0" ixz="0" iyy="0.0102675" iyz="0" izz="0.00666"/>
    </inertial>
    <collision>
      <origin xyz="0 0 0" rpy="0 0 3.141592654"/><geometry><mesh filename="shoulder.stl"/></geometry>
    </collision>
  </link>
  <joint name="shoulder_lift_joint" type="revolute">
    <parent link="shoulder_link"/><child link="upper_arm_link"/>
    <origin xyz="0 0 0" rpy="1.570796327 0 0"/><axis xyz="0 0 1"/>
    <limit lower="-6.283185307" upper="6.283185307" effort="150" velocity="3.141592654"/>
  </joint>
  <link name="upper_arm_link">
    <inertial>
      <mass value="8.058"/><origin xyz="-0.2125 0 0.11336" rpy="0 1.570796327 0"/>
      <inertia ixx="0.133885835" ixy="0" ixz="0" iyy="0.133885835" iyz="0" izz="0.0151074"/>
    </inertial>
    <collision>
      <origin xyz="0 0 0.138" rpy="1.570796327 0 -1.570796327"/><geometry><mesh filename="upperarm.stl"/></geometry>
    </collision>
  </link>
  <joint name="elbow_joint" type="revolute">
    <parent link="upper_arm_link"/><child link="forearm_link"/>
    <origin xyz="-0.425 0 0" rpy="0 0 0"/><axis xyz="0 0 1"/>
    <limit lower="-3.141592654" upper="3.141592654" effort="150" velocity="3.141592654"/>
  </joint>
  <link name="forearm_link">
    <inertial>
      <mass value="2.846"/><origin xyz="-0.2422 0 0.0265" rpy="0 1.570796327 0"/>
      <inertia ixx="0.031209368" ixy="0" ixz="0" iyy="0.031209368" iyz="0" izz="0.004095"/>
    </inertial>
    <collision>
      <origin xyz="0 0 0.007" rpy="1.570796327 0 -1.570796327"/><geometry><mesh filename="forearm.stl"/></geometry>
    </collision>
  </link>
  <joint name="wrist_1_joint" type="revolute">
    <parent link="forearm_link"/><child link="wrist_1_link"/>
    <origin xyz="-0.3922 0 0.1333" rpy="0 0 0"/><axis xyz="0 0 1"/>
    <limit lower="-6.283185307" upper="6.283185307" effort="28" velocity="3.141592654"/>
  </joint>
  <link name="wrist_1_link">
    <inertial>
      <mass value="1.37"/><origin xyz="0 -0.01634 -0.0018" rpy="0 0 0"/>
      <inertia ixx="0.0025599" ixy="0" ixz="0" iyy="0.0025599" iyz="0" izz="0.0021942"/>
    </inertial>
    <collision>
      <origin xyz="0 0 -0.127" rpy="1.570796327 0 0"/><geometry><mesh filename="wrist1.stl"/></geometry>
    </collision>
  </link>
  <joint name="wrist_2_joint" type="revolute">
    <parent link="wrist_1_link"/><child link="wrist_2_link"/>
    <origin xyz="0 -0.0997 0" rpy="1.570796327 0 0"/><axis xyz="0 0 1"/>
    <limit lower="-6.283185307" upper="6.283185307" effort="28" velocity="3.141592654"/>
  </joint>
  <link name="wrist_2_link">
    <inertial>
      <mass value="1.3"/><origin xyz="0 0.01634 -0.0018" rpy="0 0 0"/>
      <inertia ixx="0.0025599" ixy="0" ixz="0" iyy="0.0025599" iyz="0" izz="0.0021942"/>
    </inertial>
    <collision>
      <origin xyz="0 0 -0.0997" rpy="0 0 0"/><geometry><mesh filename="wrist2.stl"/></geometry>
    </collision>
  </link>
  <joint name="wrist_3_joint" type="revolute">
    <parent link="wrist_2_link"/><child link="wrist_3_link"/>
    <origin xyz="0 0.0996 0" rpy="-1.570796327 0 0"/><axis xyz="0 0 1"/>
    <limit lower="-6.283185307" upper="6.283185307" effort="28" velocity="3.141592654"/>
  </joint>
  <link name="wrist_3_link">
    <inertial>
      <mass value="0.365"/><origin xyz="0 0 -0.001159" rpy="0 0 0"/>
      <inertia ixx="9.8904e-05" ixy="0" ixz="0" iyy="9.8904e-05" iyz="0" izz="0.000132117"/>
    </inertial>
    <collision>
      <origin xyz="0 0 -0.0989" rpy="1.570796327 0 0"/><geometry><mesh filename="wrist3.stl"/></geometry>
    </collision>
  </link>
</robot>
