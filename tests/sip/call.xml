<?xml version="1.0" encoding="ISO-8859-1" ?>
<!-- A carrier's side of a G.711 call. The audio goes to [voice_port], not to sipp. Asked to
     transfer, it reports [transfer_result]. It succeeds only if the agent hangs up. -->
<scenario name="call">
  <send retrans="500"><![CDATA[
    INVITE sip:[service]@[remote_ip]:[remote_port] SIP/2.0
    Via: SIP/2.0/UDP [local_ip]:[local_port];branch=[branch]
    From: <sip:[caller]@[local_ip]:[local_port]>;tag=[pid]
    To: <sip:[service]@[remote_ip]:[remote_port]>
    Call-ID: [call_id]
    CSeq: 1 INVITE
    Contact: <sip:phone@[local_ip]:[local_port]>
    Max-Forwards: 70
    Content-Type: application/sdp
    Content-Length: [len]

    v=0
    o=- 1 1 IN IP4 [local_ip]
    s=-
    c=IN IP4 [local_ip]
    t=0 0
    m=audio [voice_port] RTP/AVP 0 101
    a=rtpmap:0 PCMU/8000
    a=rtpmap:101 telephone-event/8000
    a=fmtp:101 0-15
    a=ptime:20
  ]]></send>
  <recv response="100" optional="global"/>
  <recv response="180" optional="global"/>
  <recv response="200" rrs="true">
    <action>
      <ereg regexp="m=audio [0-9]+" search_in="body" check_it="true" assign_to="media"/>
      <ereg regexp=".*" search_in="hdr" header="To:" assign_to="agent"/>
      <log message="answered [$media] ."/>
    </action>
  </recv>
  <send><![CDATA[
    ACK [next_url] SIP/2.0
    Via: SIP/2.0/UDP [local_ip]:[local_port];branch=[branch]
    From: <sip:[caller]@[local_ip]:[local_port]>;tag=[pid]
    To:[$agent]
    Call-ID: [call_id]
    CSeq: 1 ACK
    Max-Forwards: 70
    Content-Length: 0
  ]]></send>

  <recv request="BYE" optional="true" next="hung_up"/>
  <recv request="REFER">
    <action>
      <ereg regexp=".*" search_in="hdr" header="Refer-To:" assign_to="target"/>
      <log message="referred to [$target]"/>
    </action>
  </recv>
  <send><![CDATA[
    SIP/2.0 202 Accepted
    [last_Via:]
    [last_From:]
    [last_To:]
    [last_Call-ID:]
    [last_CSeq:]
    Content-Length: 0
  ]]></send>
  <pause milliseconds="500"/>
  <send retrans="500"><![CDATA[
    NOTIFY [next_url] SIP/2.0
    Via: SIP/2.0/UDP [local_ip]:[local_port];branch=[branch]
    From: <sip:[caller]@[local_ip]:[local_port]>;tag=[pid]
    To:[$agent]
    Call-ID: [call_id]
    CSeq: 2 NOTIFY
    Max-Forwards: 70
    Event: refer
    Subscription-State: terminated;reason=noresource
    Content-Type: message/sipfrag
    Content-Length: [len]

    SIP/2.0 [transfer_result]
  ]]></send>
  <recv request="BYE" optional="true" next="hung_up"/>
  <recv response="200"/>
  <recv request="BYE"/>

  <label id="hung_up"/>
  <send><![CDATA[
    SIP/2.0 200 OK
    [last_Via:]
    [last_From:]
    [last_To:]
    [last_Call-ID:]
    [last_CSeq:]
    Content-Length: 0
  ]]></send>
</scenario>
