package pprof

import "github.com/etmprof/etmprof/profile"

// encodeLabels keeps numbers numeric, because -tagfocus=tid=7 matches no string.
func encodeLabels(thread profile.Thread, strings *stringTable) []byte {
	var labels []byte
	if thread.Comm != "" {
		label := appendNumberField(nil, labelKey, strings.index("comm"))
		label = appendNumberField(label, labelStr, strings.index(thread.Comm))
		labels = appendBytesField(labels, sampleLabel, label)
	}
	number := func(key string, value int) {
		if value == profile.Unknown {
			return
		}
		label := appendNumberField(nil, labelKey, strings.index(key))
		if value != 0 {
			label = appendNumberField(label, labelNum, uint64(value))
		} else {
			// pprof drops a 0 that has no unit, and takes a missing unit to be the key.
			label = appendNumberField(label, labelNumUnit, strings.index(key))
		}
		labels = appendBytesField(labels, sampleLabel, label)
	}
	number("pid", thread.PID)
	number("tid", thread.TID)
	number("cpu", thread.CPU)
	return labels
}
