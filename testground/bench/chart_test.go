package main

import (
	"os"
	"testing"
)

func TestTheChartShowsThePagesFigures(t *testing.T) {
	t.Chdir("..")
	page, _ := os.ReadFile(pagePath)
	drawn, _ := os.ReadFile(chartPath)
	if want, err := chart(string(page)); err != nil || string(drawn) != want {
		t.Errorf("the chart is out of date (%v): go run -C testground ./bench chart", err)
	}
}
