<?xml version="1.0" encoding="UTF-8"?>
<!--
  Shared memory as the only transport: nodes find each other on this machine and open no network socket.
  Name this file in FASTRTPS_DEFAULT_PROFILES_FILE and set ROS_AUTOMATIC_DISCOVERY_RANGE=SYSTEM_DEFAULT.
  With the range LOCALHOST, ROS adds a UDP transport that listens on every interface.
-->
<dds xmlns="http://www.eprosima.com">
  <profiles>
    <transport_descriptors>
      <transport_descriptor>
        <transport_id>shared_memory</transport_id>
        <type>SHM</type>
        <!-- Room for a robot description, and for 500 Hz topics while a reader is held up. -->
        <segment_size>8388608</segment_size>
        <port_queue_capacity>4096</port_queue_capacity>
        <healthy_check_timeout_ms>30</healthy_check_timeout_ms>
      </transport_descriptor>
    </transport_descriptors>
    <participant profile_name="shared_memory_only" is_default_profile="true">
      <rtps>
        <userTransports>
          <transport_id>shared_memory</transport_id>
        </userTransports>
        <useBuiltinTransports>false</useBuiltinTransports>
      </rtps>
    </participant>
  </profiles>
</dds>
