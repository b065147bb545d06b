package siteconf

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"

	"hbindex/internal/fault"
	"hbindex/testenv"
)

func folderWith(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

const site = `<?xml version="1.0" encoding="UTF-8"?>
<!-- 集群 -->
<configuration xmlns:xi="http://www.w3.org/2001/XInclude">
  <xi:include href="more.xml"/>
  <xi:include href="absent.xml"><xi:fallback><property name="fell" value="back"/></xi:fallback></xi:include>
  <property><name> quorum </name><value>
    ${first}:2181, ${unset}
  </value><description>the hosts</description></property>
  <property><name>locked</name><value>late</value></property>
  <property><name>overridden</name><value>late</value></property>
  <property><name>environment</name><value>${env.HBINDEX_SET}/${env.HBINDEX_UNSET:-or}/${env.HBINDEX_UNSET}/${user.name}</value></property>
  <property><name>circle</name><value>${circle}${circle}${circle}</value></property>
  <property><name>nested</name><value>${of.${fell}}</value></property>
</configuration>`

func TestLoad(t *testing.T) {
	t.Setenv("HBINDEX_SET", "set")
	t.Setenv("HADOOP_USER_NAME", "mei")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.Replace(site, "UTF-8", "UTF-16", 1))
	gbk, _ := simplifiedchinese.GBK.NewEncoder().String(strings.Replace(site, "UTF-8", "GBK", 1))
	hadoop := folderWith(t, map[string]string{
		"core-site.xml": `<configuration><property><name>locked</name><value>early</value><final>true</final></property>
			<property><name>overridden</name><value>early</value></property><property name="of.back" value="deep"/></configuration>`,
		"hbase-site.xml": "the first folder's is the one that counts",
	})
	for name, content := range map[string]string{"clean": site, "BOM and CRLF": "\uFEFF" + strings.ReplaceAll(site, "\n", "\r\n"), "UTF-16": utf16, "GBK": gbk} {
		conf, err := Load(folderWith(t, map[string]string{"hbase-site.xml": content, "more.xml": testenv.SiteXML(map[string]string{"first": "zk1"})}), "", hadoop)
		if err != nil || !conf.HasHBase {
			t.Fatal(name, err)
		}
		for property, want := range map[string]string{
			"quorum": "zk1:2181|${unset}", "locked": "early", "overridden": "late", "environment": "set/or/${env.HBINDEX_UNSET}/mei", "nested": "deep", "none": "",
		} {
			if got := strings.Join(conf.List(property), "|"); got != want {
				t.Errorf("%s: %s is %q, want %q", name, property, got, want)
			}
		}
		if n := len(conf.Get("circle")); n > 30*maxFillings {
			t.Errorf("a circle grew to %d bytes", n)
		}
	}
}

func TestErrorsNameTheFile(t *testing.T) {
	for content, want := range map[string]string{
		"<configuration>\n<property></configuration>":                     "line 2",
		`<configuration><include href="gone.xml"/></configuration>`:       "gone.xml",
		`<configuration><include href="hbase-site.xml"/></configuration>`: "include each other",
		"":           "it is empty",
		"<project/>": "instead of <configuration>",
	} {
		_, err := Load(folderWith(t, map[string]string{"hbase-site.xml": content}))
		if !fault.IsUsage(err) || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "hbase-site.xml") {
			t.Errorf("%s: %.300v", content, err)
		}
	}
}

func TestCorpusSite(t *testing.T) {
	conf, err := Load(filepath.Join(testenv.Corpus(t), "configs"))
	if err != nil || conf.Get("hbase.client.scanner.caching") != "100" || conf.Get("hbase.zookeeper.quorum") != "${zookeeper.quorum}" {
		t.Error(conf, err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(site))
	f.Fuzz(func(t *testing.T, content []byte) {
		c := &Conf{values: map[string]string{}, final: map[string]bool{}, files: maxFiles} // so that nothing is included
		_ = c.parse(content, "")
		for name, value := range c.values {
			if len(c.Get(name)) > maxValueBytes+len(value) {
				t.Fatalf("%s grew past the limit", name)
			}
		}
	})
}

func TestOnlyWhatIsReadLeavesTheHostAndNoSecretInAFile(t *testing.T) {
	c := &Conf{}
	c.Overlay(map[string]string{"q": "a<b", "hbase.zookeeper.quorum": "${q}", "fs.s3a.bucket.b.secret.key": "hush", "other.password": "hush", "solr.server": "http://u:hush@h"})
	file, variables := c.Export(true)
	for name, value := range variables {
		t.Setenv(name, value)
	}
	read := &Conf{values: map[string]string{}, final: map[string]bool{}}
	if err := read.parse(file, ""); err != nil || strings.Contains(string(file)+fmt.Sprint(c.Plain()), "hush") || len(read.values) != 2 {
		t.Fatalf("%s (%v)", file, err)
	} else if read.Get("hbase.zookeeper.quorum") != "a<b" || read.Get("fs.s3a.bucket.b.secret.key") != "hush" {
		t.Errorf("%s", file)
	}
}
