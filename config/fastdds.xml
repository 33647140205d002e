<?xml version="1.0" encoding="UTF-8"?>
<!--
  Fast DDS for camera frames. Its default shared-memory segment holds 512 kB, less than one VGA frame, so
  best-effort subscribers lose most frames. The segment belongs to the sender: give this file to the camera's
  process too, by FASTRTPS_DEFAULT_PROFILES_FILE. UDP stays on for other hosts.
-->
<dds xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <profiles>
    <transport_descriptors>
      <transport_descriptor>
        <transport_id>frames_in_memory</transport_id>
        <type>SHM</type>
        <segment_size>67108864</segment_size>
        <port_queue_capacity>4096</port_queue_capacity>
      </transport_descriptor>
      <transport_descriptor>
        <transport_id>other_hosts</transport_id>
        <type>UDPv4</type>
      </transport_descriptor>
    </transport_descriptors>
    <participant profile_name="ism_perception" is_default_profile="true">
      <rtps>
        <userTransports>
          <transport_id>frames_in_memory</transport_id>
          <transport_id>other_hosts</transport_id>
        </userTransports>
        <useBuiltinTransports>false</useBuiltinTransports>
        <builtin>
          <discovery_config>
            <!-- A peer that misses the default five, 100 ms apart, hears of this process only after 3 s. -->
            <initialAnnouncements>
              <count>20</count>
            </initialAnnouncements>
          </discovery_config>
        </builtin>
      </rtps>
    </participant>
  </profiles>
</dds>
