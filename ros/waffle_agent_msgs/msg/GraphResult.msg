int32 node_id
string label
# A similarity, metres or seconds, by the service that was called.
float32 score
# x, y and yaw.
float32[] position
