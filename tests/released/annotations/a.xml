<?xml version="1.0" encoding="utf-8"?>
<annotations>
  <version>1.1</version>
  <meta>
    <task>
      <name>a.mp4</name>
      <size>4</size>
      <mode>interpolation</mode>
      <start_frame>0</start_frame>
      <stop_frame>3</stop_frame>
      <labels>
        <label>
          <name>Weed</name>
          <type>rectangle</type>
          <attributes />
        </label>
        <label>
          <name>fish</name>
          <type>rectangle</type>
          <attributes />
        </label>
      </labels>
      <original_size>
        <width>96</width>
        <height>64</height>
      </original_size>
    </task>
  </meta>
  <track id="0" label="fish" source="semi-auto">
    <box frame="0" xtl="30" ytl="20" xbr="60" ybr="50" outside="0" occluded="0" keyframe="1" z_order="0" />
    <box frame="1" xtl="29.393" ytl="19.717" xbr="57.43" ybr="49.829" outside="0" occluded="0" keyframe="1" z_order="0" />
    <box frame="2" xtl="27.379" ytl="19.735" xbr="55.416" ybr="49.847" outside="0" occluded="0" keyframe="1" z_order="0" />
    <box frame="3" xtl="26.025" ytl="19.846" xbr="52.807" ybr="49.775" outside="0" occluded="0" keyframe="1" z_order="0" />
  </track>
  <track id="1" label="Weed" source="semi-auto">
    <box frame="0" xtl="60" ytl="10" xbr="80" ybr="34" outside="0" occluded="0" keyframe="1" z_order="0" />
    <box frame="1" xtl="58.905" ytl="10.513" xbr="77.862" ybr="34.405" outside="0" occluded="0" keyframe="1" z_order="0" />
    <box frame="2" xtl="57.278" ytl="11.313" xbr="75.7" ybr="34.582" outside="0" occluded="0" keyframe="1" z_order="0" />
    <box frame="3" xtl="55.379" ytl="11.461" xbr="73.585" ybr="34.591" outside="0" occluded="0" keyframe="1" z_order="0" />
  </track>
</annotations>
