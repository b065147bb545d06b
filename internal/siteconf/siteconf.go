// Package siteconf reads the XML configuration of Hadoop and HBase.
package siteconf

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"hbindex/internal/fault"
)

// Conf holds properties. The zero Conf has none.
type Conf struct {
	// HasHBase says that an hbase-site.xml was read.
	HasHBase bool

	values map[string]string
	final  map[string]bool
	files  int
}

// Limits on a configuration.
const (
	maxFileBytes  = 16 << 20
	maxFiles      = 100  // with those that are included, so a circle ends
	maxExpansions = 20   // Hadoop's own
	maxFillings   = 1000 // in all of a value's expansions, so that a circle ends soon
	maxValueBytes = 1 << 20
)

// Load reads core-site.xml, hdfs-site.xml and hbase-site.xml, each from the first of the folders
// that has it, as HBase's class path would. An empty name is passed over.
func Load(folders ...string) (*Conf, error) {
	c := &Conf{values: map[string]string{}, final: map[string]bool{}}
	for _, folder := range folders {
		if _, err := os.ReadDir(folder); folder != "" && err != nil {
			return nil, fault.Usage("the configuration folder: %w", err)
		}
	}
	for _, name := range []string{"core-site.xml", "hdfs-site.xml", "hbase-site.xml"} {
		for _, folder := range folders {
			path := filepath.Join(folder, name)
			if _, err := os.Stat(path); folder == "" || errors.Is(err, fs.ErrNotExist) {
				continue
			}
			if err := c.readFile(path); err != nil {
				return nil, fault.Usage("%w", err)
			}
			c.HasHBase = name == "hbase-site.xml"
			break
		}
	}
	return c, nil
}

// Override lays more files, and then settings written KEY=VALUE, over a loaded configuration, as
// Hadoop's -conf and -D do.
func (c *Conf) Override(files, settings []string) error {
	for _, path := range files {
		if err := c.readFile(path); err != nil {
			return fault.Usage("%w", err)
		}
	}
	for _, setting := range settings {
		name, value, assigned := strings.Cut(setting, "=")
		if !assigned {
			return fault.Usage("-D takes KEY=VALUE")
		}
		c.values[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	c.HasHBase = c.HasHBase || c.Get("hbase.zookeeper.quorum") != ""
	return nil
}

func (c *Conf) readFile(path string) error {
	if c.files++; c.files > maxFiles {
		return fmt.Errorf("more than %d files are included; do they include each other?", maxFiles)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err == nil {
		err = c.parse(content, filepath.Dir(path))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// element is a configuration, a property, an include or its fallback.
type element struct {
	XMLName   xml.Name
	Href      string    `xml:"href,attr"`
	NameAttr  string    `xml:"name,attr"`
	ValueAttr string    `xml:"value,attr"`
	FinalAttr string    `xml:"final,attr"`
	Name      string    `xml:"name"`
	Value     string    `xml:"value"`
	Final     string    `xml:"final"`
	Children  []element `xml:",any"`
}

func (c *Conf) parse(content []byte, folder string) error {
	if len(content) > maxFileBytes {
		return fmt.Errorf("it has more than %d bytes", maxFileBytes)
	}
	decoder := xml.NewDecoder(transform.NewReader(bytes.NewReader(content), unicode.BOMOverride(transform.Nop)))
	decoder.CharsetReader = func(label string, input io.Reader) (io.Reader, error) {
		if strings.HasPrefix(strings.ToLower(label), "utf-16") { // its byte order mark has seen to that
			return input, nil
		}
		return charset.NewReaderLabel(label, input)
	}
	var root element
	if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
		return errors.New("it is empty, or not XML")
	} else if err != nil {
		return err
	}
	if name := root.XMLName.Local; name != "configuration" && name != "property" {
		return fmt.Errorf("it starts with <%s> instead of <configuration>", name)
	}
	return c.apply([]element{root}, folder)
}

func (c *Conf) apply(elements []element, folder string) (err error) {
	for _, e := range elements {
		switch e.XMLName.Local {
		case "configuration", "fallback":
			err = c.apply(e.Children, folder)
		case "include":
			err = c.include(e, folder)
		case "property":
			// Hadoop passes over an empty value, and over any change to a final one.
			name, value := strings.TrimSpace(cmp.Or(e.Name, e.NameAttr)), strings.TrimSpace(cmp.Or(e.Value, e.ValueAttr))
			if value != "" && !c.final[name] {
				c.values[name], c.final[name] = value, strings.TrimSpace(cmp.Or(e.Final, e.FinalAttr)) == "true"
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Conf) include(e element, folder string) error {
	path := strings.TrimPrefix(strings.TrimPrefix(e.Href, "file://"), "file:")
	if !filepath.IsAbs(path) {
		path = filepath.Join(folder, path)
	}
	if _, err := os.Stat(path); err != nil && len(e.Children) > 0 {
		return c.apply(e.Children, folder)
	}
	return c.readFile(path)
}

var variable = regexp.MustCompile(`\$\{([^}$\s]+)\}`)

// Get returns a property with its ${…} filled in, or "". One that is not set stays as written.
func (c *Conf) Get(name string) string {
	value, fillings := c.values[name], 0
	for range maxExpansions {
		size := len(value)
		expanded := variable.ReplaceAllStringFunc(value, func(written string) string {
			filling, ok := c.lookUp(written[2 : len(written)-1])
			if size += len(filling); !ok || size > maxValueBytes || fillings == maxFillings {
				return written
			}
			fillings++
			return filling
		})
		if expanded == value {
			break
		}
		value = expanded
	}
	return value
}

func (c *Conf) lookUp(name string) (string, bool) {
	if name, ok := strings.CutPrefix(name, "env."); ok {
		if name, fallback, ok := strings.Cut(name, ":-"); ok {
			return cmp.Or(os.Getenv(name), fallback), true
		}
		name, fallback, hasFallback := strings.Cut(name, "-")
		if value, set := os.LookupEnv(name); set {
			return value, true
		}
		return fallback, hasFallback
	}
	if name == "user.name" {
		return UserName(), true
	}
	value, set := c.values[name]
	return value, set
}

// List returns a property's comma-separated values.
func (c *Conf) List(name string) []string {
	return strings.FieldsFunc(c.Get(name), func(r rune) bool { return r == ',' || r <= ' ' })
}

// Is reports whether a property has the value, in any letter case.
func (c *Conf) Is(name, value string) bool { return strings.EqualFold(c.Get(name), value) }

// UserName returns the name under which a cluster without Kerberos knows the caller.
func UserName() string {
	name := os.Getenv("HADOOP_USER_NAME")
	if current, err := user.Current(); name == "" && err == nil {
		name = current.Username
	}
	return cmp.Or(name, "hbindex")
}
