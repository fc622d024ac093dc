//go:build !linux && !darwin

package disk

import "io/fs"

func identity(fs.FileInfo) (id ID, changed int64) { return ID{}, 0 }

func device(fs.FileInfo) int32 { return 0 }
